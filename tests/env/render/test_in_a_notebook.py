"""What a game gives Jupyter to show."""

import base64
import io
import pickle
import sys

import numpy as np

from fantan_env import Game, draw


def at_each_stage():
    fresh, ended, forfeited = (Game(variant="mini", series_to=50, seed=1) for _ in range(3))
    while not ended.over:
        ended.play(ended.legal_actions()[0])
    forfeited.forfeit()
    return fresh, ended, forfeited


def test_a_game_shows_its_text_and_its_picture_and_stays_as_it_was():
    from PIL import Image

    for game in at_each_stage():
        before = pickle.dumps(game)
        data, _ = game._repr_mimebundle_()
        assert pickle.dumps(game) == before
        assert data["text/plain"] == draw(game)
        picture = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).convert("RGB")
        assert np.abs(np.asarray(picture, int) - draw(game, mode="rgb_array")).mean() < 8


def test_without_pillow_it_shows_its_text(monkeypatch):
    monkeypatch.delitem(sys.modules, "fantan_env.render.animation", raising=False)
    monkeypatch.setitem(sys.modules, "PIL", None)
    game = Game(seed=0)
    assert game._repr_mimebundle_() == ({"text/plain": draw(game)}, {})
