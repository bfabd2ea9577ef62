"""Tune `train` with Optuna, pruning the runs that fall behind. Needs `pip install optuna`."""

import argparse
import functools

import optuna

import fantan_agents


def objective(trial: optuna.Trial, steps: int, deals: int) -> float:
    def prune(metrics: dict[str, float]) -> None:
        trial.report(metrics["validation"], metrics["update"])  # the latest checkpoint's score
        if trial.should_prune():
            raise optuna.TrialPruned

    run = fantan_agents.train(
        learning_rate=trial.suggest_float("learning_rate", 1e-3, 3e-2, log=True),
        entropy=trial.suggest_float("entropy", 0.03, 1.5, log=True),
        gae_lambda=trial.suggest_float("gae_lambda", 0.5, 1.0),
        steps=steps,
        checkpoints=4,
        validation_deals=deals,
        callback=prune,
    )
    return run.validation[-1]["mean"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    brief = parser.parse_args().brief
    trials, steps, deals = (2, 4096, 20) if brief else (20, 200_000, 2000)

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4),
    )
    study.optimize(functools.partial(objective, steps=steps, deals=deals), n_trials=trials)

    # The best trial's score was picked for being high, so train again and score on fresh deals.
    print(study.best_params)
    run = fantan_agents.train(steps=steps, seed=1, **study.best_params)
    print(fantan_agents.evaluate(run.agent, against="random", deals=50 if brief else 2000))


if __name__ == "__main__":
    main()
