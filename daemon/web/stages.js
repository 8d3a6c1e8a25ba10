// The stages of a codec SPEC, as the designer offers them. Only the daemon judges a chain.

const DIMS = { key: "dims", label: "Dimensions", choices: ["1", "2"] };
const SHAPE = { key: "shape", label: "Shape", hint: "WxH" };
const LEVELS = { key: "levels", label: "Levels", hint: "auto" };
const BLOCK = { key: "block", label: "Block", choices: ["8", "16", "32", "64"] };

// In the order of a chain. A stage is its name, what it does and its parameters. Those of one slot
// exclude each other.
const SLOTS = [
  ["Loss", [["quantize", "Rounds samples, within an error bound"]]],
  ["Values", [["dictionary", "Numbers the distinct values, up to 16,384"]]],
  [
    "Values",
    [
      ["decimal", "Floats that were once typed, such as 21.37"],
      ["scale", "Floats that are counts times a gain"],
      ["wide_delta", "64-bit integers with large steps"],
      ["grid", "Integers that are mostly multiples of a step"],
    ],
  ],
  [
    "Transforms",
    [
      ["spatial", "Predicts a pixel from its neighbours", SHAPE],
      ["dct", "A cosine transform, in blocks", BLOCK, DIMS, SHAPE],
      ["wavelet53", "The reversible 5/3 wavelet", LEVELS, DIMS, SHAPE],
      ["wavelet97", "The smoother 9/7 wavelet", LEVELS, DIMS, SHAPE],
    ],
  ],
  ["Predictors", [["lag", "Takes off the value a period back"]]],
  ["Predictors", [["delta", "Takes off the value before"]]],
  ["Predictors", [["multiple", "Takes out a level and a common factor"]]],
  ["Predictors", [["lpc", "Takes off a fitted linear prediction"]]],
  ["Block sorting", [["bwt", "Sorts bytes by what follows them"]]],
  ["Block sorting", [["mtf", "Gives recent bytes small numbers"]]],
  ["Block sorting", [["rle", "Counts runs of zeros"]]],
  [
    "Coders",
    [
      ["rans", "The entropy coder of the presets"],
      ["huffman", "Codes of whole bits"],
      ["arithmetic", "An adaptive coder, and the slowest"],
    ],
  ],
  [
    "Presets",
    [
      ["fast", "Chooses among the quickest stages"],
      ["default", "Chooses its own stages"],
      ["max", "Tries hardest"],
    ],
  ],
  [
    "Alone",
    [
      ["zstd", "Passages that repeat exactly"],
      ["raw", "Stores the samples as they are"],
    ],
  ],
];

export const STAGES = new Map(
  SLOTS.flatMap(([group, stages], slot) =>
    stages.map(([name, help, ...parameters]) => [name, { name, help, parameters, group, slot }]),
  ),
);

// The plus of 1e+3 joins no stages.
export const splitSpec = (spec) => (spec ? spec.split(/(?<![eE])\+|\+(?!\d)/) : []);

export const nameOf = (stage) => stage.split(":")[0];

export function parametersOf(stage) {
  const pairs = stage.slice(nameOf(stage).length + 1).split(",");
  return new Map(pairs.filter(Boolean).map((pair) => pair.split(/=(.*)/s, 2)));
}

export function withParameters(stage, parameters) {
  const pairs = [...parameters].filter(([, value]) => value).map((pair) => pair.join("="));
  return [nameOf(stage), pairs.join()].filter(Boolean).join(":");
}

// The stages with one more where it belongs, in place of those that cannot stand beside it.
export function withStage(stages, name) {
  const added = STAGES.get(name);
  const { slot, group } = added;
  if (group === "Alone") return [name];
  if (name !== "delta" && stages.some((stage) => nameOf(stage) === name)) return stages;
  const known = (stage) => STAGES.get(nameOf(stage)) ?? {};
  const ends = (one) => ["Coders", "Presets"].includes(one);
  const mayRepeat = name === "delta" && stages.filter((stage) => stage === name).length < 2;
  const suitsPreset = (one) => ["Loss", "Transforms"].includes(one);
  const mapSlot = STAGES.get("decimal").slot;
  const bars = (a, b) =>
    (a.group === "Loss" && b.slot === mapSlot) || (a.group === "Presets" && !suitsPreset(b.group));
  const excludes = (other) =>
    other.group === "Alone" ||
    (other.slot === slot && !mayRepeat) ||
    (ends(group) && ends(other.group)) ||
    bars(added, other) ||
    (other.group === "Loss" && bars(other, added));
  const kept = stages
    .filter((stage) => !excludes(known(stage)))
    .map((stage) => (bars(known(stage), added) ? "rans" : stage));
  const later = kept.findIndex((stage) => known(stage).slot > slot);
  const index = later < 0 ? kept.length : later;
  return kept.toSpliced(index, 0, name === "quantize" ? "quantize:rel=0.001" : name);
}
