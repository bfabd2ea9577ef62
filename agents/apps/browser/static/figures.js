// Figures as the page words them. Each has its unit, and none can be read the wrong way round.

export function signed(number, places = 0) {
  const size = Math.abs(number).toFixed(places);
  return Number(size) === 0 ? size : `${number < 0 ? "−" : "+"}${size}`;
}

/** Only what is certain is shown as none or all. */
export const percentOf = (chance) =>
  chance > 0 && chance < 1 ? Math.min(99, Math.max(1, Math.round(100 * chance))) : 100 * chance;

// For one deal's reward, and for the mean of many games.
const CAPTIONS = {
  chips: ["net chips", "net chips a game"],
  points: ["points left (fewer is better)", "points a game (fewer is better)"],
  win: ["chance of winning", "the share of games won"],
};

/** How rewards of one unit are shown: points with the ledger's sign, and a win as its chance. */
export class Scale {
  constructor(unit, players, places = unit === "win" ? 0 : 1) {
    const even = 100 / players;
    const [factor, shift] = { chips: [1, 0], points: [-1, 0], win: [100 - even, even] }[unit];
    const mark = unit === "win" ? "%" : "";
    const [caption, captionOfMean] = CAPTIONS[unit];
    Object.assign(this, { unit, places, factor, shift, mark, caption, captionOfMean });
  }

  /** For the figures on the cards. */
  get hint() {
    return `Figures: expected ${this.caption}.`;
  }

  /** A reward, where a caption gives the unit. */
  level(reward) {
    const text = signed(this.factor * reward + this.shift, this.places);
    return `${this.unit === "chips" ? text : text.replace("+", "")}${this.mark}`;
  }

  /** The difference of two rewards, likewise, and without its sign. */
  size(change) {
    return `${Math.abs(this.factor * change).toFixed(this.places)}${this.mark}`;
  }

  /** A figure that stands alone: a "level", a "size", or an "effect" such as "cost 3.2 chips". */
  worded(kind, value) {
    const text = kind === "level" ? this.level(value) : this.size(value);
    const counted = /^\D?1$/.test(text) ? this.unit.slice(0, -1) : this.unit;
    const unit = this.unit === "win" ? (kind === "level" ? "chance" : "of a win") : counted;
    const verb = value < 0 ? "cost" : this.unit === "points" ? "saved" : "gained";
    return kind === "effect" ? `${verb} ${text} ${unit}` : `${text} ${unit}`;
  }

  /** Only an exact figure shows a margin of 0. */
  margin(margin) {
    const least = 10 ** -this.places / Math.abs(this.factor);
    return `±${this.size(margin > 0 ? Math.max(margin, least) : 0)}`;
  }

  /** What follows a mean: its margin, or both ends if a bound has cut the interval short. */
  interval({ mean, low, high }) {
    if (Math.abs(low + high - 2 * mean) <= 1e-9) return this.margin((high - low) / 2);
    const ends = this.factor < 0 ? [high, low] : [low, high];
    return `(${ends.map((end) => this.level(end)).join(" to ")})`;
  }
}
