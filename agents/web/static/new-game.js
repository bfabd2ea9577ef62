// The form that starts a game. The server says which agents can play the rules in it.

import { post } from "./api.js";
import { fill, html } from "./dom.js";
import { sentence } from "./words.js";

export class NewGame {
  /** `start(request)` begins a game, and `onSetting(setting)` hears of each choice of rules. */
  constructor(menu, start, onSetting) {
    Object.assign(this, { menu, start, onSetting, agents: [], asked: 0 });
    this.dialog = document.getElementById("new-game");
    this.form = this.dialog.querySelector("form");
    this.fields = this.form.elements;
    this.note = this.form.querySelector(".trouble");
    this.wanted = Array(8).fill(menu.first.opponent);
    fill(
      this.fields.variant,
      menu.variants.map(({ title }) => html("option", {}, title)),
    );
    this.fields.variant.value = menu.first.variant;
    this.takeVariant(true);
    this.form.addEventListener("change", ({ target }) => this.changed(target));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
  }

  async open() {
    if (!this.dialog.open) this.dialog.showModal();
    await this.refresh();
  }

  get variant() {
    return this.menu.variants[this.fields.variant.selectedIndex].rules;
  }

  get rules() {
    const { players, fines, series } = this.fields;
    return {
      ...this.variant,
      players: Number(players.value),
      voluntary_pass: fines.checked,
      series_to: series.value ? Number(series.value) : null,
    };
  }

  /** The seats that agents hold. The person's is seat 0. */
  get seats() {
    return [...Array(this.rules.players).keys()].slice(this.fields.role.value === "watch" ? 0 : 1);
  }

  takeVariant(first) {
    const { players, fines, series } = this.fields;
    players.value = this.variant.players;
    if (!first) return;
    fines.checked = Boolean(this.variant.voluntary_pass);
    series.value = this.variant.series_to ?? "";
  }

  changed(field) {
    if (field.name === "variant") this.takeVariant(false);
    if (field.dataset.seat === "all") this.wanted.fill(field.value);
    else if (field.dataset.seat) this.wanted[field.dataset.seat] = field.value;
    if (field.dataset.seat) this.showNotes();
    else if (["role", "each"].includes(field.name)) this.showAgents();
    else if (field.name !== "seed") this.refresh();
  }

  refresh() {
    this.refreshing = this.askForOffer(++this.asked);
    return this.refreshing;
  }

  async askForOffer(asked) {
    if (!this.fields.series.checkValidity()) return;
    try {
      const offer = await post("offer", { rules: this.rules });
      if (asked !== this.asked) return;
      this.agents = offer.agents;
      this.showAgents();
      this.onSetting(offer.setting);
    } catch (error) {
      this.note.textContent = sentence(error.message);
    }
  }

  /** The wanted agent if it can play these rules, or else the strongest that answers at once. */
  agentIn(seat) {
    const able = this.agents.filter((agent) => agent.available);
    const names = [this.wanted[this.fields.each.checked ? seat : 1], ...this.menu.fallbacks];
    return names.map((name) => able.find((agent) => agent.name === name)).find(Boolean);
  }

  showAgents() {
    const list = (label, seat, key) => {
      const options = this.agents.map(({ name, available }) => {
        const state = {
          value: name,
          disabled: !available,
          selected: name === this.agentIn(seat).name,
        };
        return html("option", state, available ? name : `${name} (not for these rules)`);
      });
      return html("label.field", {}, label, html("select", { "data-seat": key }, options));
    };
    const all = this.fields.role.value === "watch" ? "Agents" : "Opponents";
    fill(
      this.form.querySelector(".agents"),
      this.fields.each.checked
        ? this.seats.map((seat) => list(`Seat ${seat}`, seat, seat))
        : list(all, 1, "all"),
    );
    this.showNotes();
  }

  showNotes() {
    const notes = new Set(this.seats.map((seat) => this.agentIn(seat)?.note).filter(Boolean));
    this.note.textContent = [...notes].map(sentence).join(" ");
  }

  async submit() {
    const { deal, seed } = this.fields;
    deal.disabled = true;
    try {
      await this.refreshing;
      const players = Array(this.rules.players).fill(null);
      for (const seat of this.seats) players[seat] = this.agentIn(seat)?.name ?? "";
      await this.start({ rules: this.rules, players, seed: seed.value.trim() || null });
      seed.value = "";
      this.dialog.close();
    } catch (error) {
      this.note.textContent = sentence(error.message);
    } finally {
      deal.disabled = false;
    }
  }
}
