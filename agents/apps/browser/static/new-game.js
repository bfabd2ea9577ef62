// The form that starts a game. The server says which agents can play the rules in it.

import { within } from "./address.js";
import { fill, html, update } from "./dom.js";
import { ask, begin } from "./requests.js";
import { withStop } from "./words.js";

const MOST_SEATS = 8;

export class NewGame {
  constructor(menu) {
    Object.assign(this, { menu, offer: null, playersChosen: false });
    this.form = document.querySelector("#new-game form");
    this.fields = this.form.elements;
    this.note = this.form.querySelector(".trouble");
    this.wanted = Array(MOST_SEATS).fill(menu.first.opponent);
    fill(
      this.fields.variant,
      menu.variants.map(({ title }) => html("option", {}, title)),
    );
    this.fields.variant.value = menu.first.variant;
    this.fields.players.value = this.variant.rules.players;
    this.wantsFines = Boolean(this.variant.rules.voluntary_pass);
    this.fields.series.value = this.variant.rules.series_to ?? "";
    this.takeVariant();
    this.showSeats();
    this.form.addEventListener("change", ({ target }) => this.changed(target));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
  }

  /** The `signal` aborts when the form is closed, and the table then stays as it is. */
  open({ signal, notices }) {
    Object.assign(this, { signal, notices });
    this.refresh();
  }

  get variant() {
    return this.menu.variants[this.fields.variant.selectedIndex];
  }

  get rules() {
    const { players, fines, series } = this.fields;
    return {
      ...this.variant.rules,
      players: Number(players.value),
      voluntary_pass: fines.checked,
      series_to: series.value ? Number(series.value) : null,
    };
  }

  /** The seats that agents hold. The person's is seat 0. */
  get seats() {
    return [...Array(this.rules.players).keys()].slice(this.fields.role.value === "watch" ? 0 : 1);
  }

  isValid() {
    return this.fields.series.reportValidity();
  }

  /** A variant's own number of players replaces none that was chosen, and is announced. */
  takeVariant() {
    const { title, rules, fines } = this.variant;
    const { players } = this.fields;
    const differs = !this.playersChosen && Number(players.value) !== rules.players;
    if (differs) players.value = rules.players;
    this.aboutPlayers =
      differs && `${title} is usually for ${rules.players}, so that is now chosen`;
    this.fields.fines.disabled = !fines.allowed;
    this.fields.fines.checked = this.wantsFines && fines.allowed;
    document.getElementById("fines").textContent = fines.text;
  }

  changed({ name, value, checked, dataset: { seat } }) {
    if (name === "fines") this.wantsFines = checked;
    if (name === "variant") this.takeVariant();
    if (name === "players") Object.assign(this, { playersChosen: true, aboutPlayers: null });
    if (seat === "all") this.wanted.fill(value);
    else if (seat) this.wanted[seat] = value;
    if (["variant", "players", "role", "each"].includes(name)) this.showSeats();
    if (["variant", "players", "fines", "series"].includes(name)) this.refresh();
    else this.showAgents();
  }

  /** The agents and the setting for the rules that are in the form now. */
  offerFor(request) {
    const failure = "These rules were not looked up";
    return ask("offer", { failure, ...request, body: { rules: this.rules } });
  }

  /** Ask for the offer, in place of whatever the form was asking. Gives it, if it comes. */
  async refresh(request = {}) {
    this.asking?.abort();
    this.asking = within(this.signal);
    if (!this.fields.series.checkValidity()) return null;
    const { notices } = this;
    const offer = await this.offerFor({ ...request, signal: this.asking.signal, notices });
    this.offer = offer ?? this.offer;
    this.showAgents();
    return offer;
  }

  wantedIn(seat) {
    return this.wanted[this.fields.each.checked ? seat : 1];
  }

  /** The wanted agent if it can play these rules, or else the usual one. */
  agentIn(seat) {
    const able = this.offer.agents.filter((agent) => agent.available);
    const names = [this.wantedIn(seat), this.offer.usual];
    return names.map((name) => able.find((agent) => agent.name === name)).find(Boolean);
  }

  /** The lists are made at once, so that nothing moves when the server's answer fills them. */
  showSeats() {
    const list = (label, seat) =>
      html("label.field", {}, label, html("select", { "data-seat": seat }));
    const all = this.fields.role.value === "watch" ? "Agents" : "Opponents";
    fill(
      this.form.querySelector(".agents"),
      this.fields.each.checked
        ? this.seats.map((seat) => list(`Seat ${seat}`, seat))
        : list(all, "all"),
    );
    this.showAgents();
  }

  showAgents() {
    if (!this.offer) return;
    for (const list of this.form.querySelectorAll(".agents select")) {
      for (const [place, { name, available, traits }] of this.offer.agents.entries()) {
        const about = available ? traits.join(", ") : "not for these rules";
        const option = list.options[place] ?? list.appendChild(html("option", { value: name }));
        update(option, { disabled: !available, text: about ? `${name} (${about})` : name });
      }
      update(list, { value: this.agentIn(list.dataset.seat).name });
    }
    const notes = this.seats.flatMap((seat) => {
      const [wanted, { name, note }] = [this.wantedIn(seat), this.agentIn(seat)];
      const replaced = wanted && wanted !== name;
      return [replaced && `${wanted} cannot play these rules, so ${name} takes its place`, note];
    });
    const said = new Set([this.aboutPlayers, ...notes].filter(Boolean));
    this.note.textContent = [...said].map(withStop).join(" ");
  }

  async submit() {
    const { deal: control, seed } = this.fields;
    const request = { control, notices: this.notices, failure: "The game was not dealt" };
    if (control.ariaBusy || !(await this.refresh(request))) return;
    const players = Array(this.rules.players).fill(null);
    for (const seat of this.seats) players[seat] = this.agentIn(seat).name;
    const body = { rules: this.rules, players, seed: seed.value.trim() || null };
    if (await begin("games", { ...request, body, signal: this.asking.signal })) seed.value = "";
  }
}
