// Reading a search. A known word ranks the rows as `--find` does; any other word, or a quoted one, is looked for in names.
const JOINERS = ["and", "but"], NEGATIONS = ["not", "no"], MOST_SUGGESTIONS = 4;
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i", æ: "ae", œ: "oe", ß: "ss", "’": "'" };
const fold = (text) =>
  text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f]/g, "").replace(/[øłđıæœß’]/g, (letter) => PLAIN_LETTERS[letter]);

// Each term has a score for every row, as 16 bits.
const terms = new Map(Object.entries(data.terms).map(([word, place]) => [fold(word), place]));
const scores = new DataView(bytesOf(data.scores).buffer);
const scoreOf = (row, word) => scores.getUint16(2 * (terms.get(word) * data.rows.length + row.index), true) / 65535;

const namesOf = (row) => (row.names ??= fold([row.title, row.artist, row.album, row.id, row.path, row.key].join("\n")));

function parse(query) {
  const parts = [];
  let negated = false;
  for (const [whole, quoted] of fold(query).matchAll(/["“]([^"”]*)["”]?|[^\s,;]+/g)) {
    if (JOINERS.includes(whole)) continue;
    const word = (quoted ?? whole).trim();
    if (word && !NEGATIONS.includes(whole)) parts.push({ word, negated, mood: quoted === undefined && terms.has(word) });
    negated = NEGATIONS.includes(whole);
  }
  return { moods: parts.filter((part) => part.mood), names: parts.filter((part) => !part.mood) };
}

const nameFits = (row, names) => names.every(({ word, negated }) => namesOf(row).includes(word) !== negated);

// The geometric mean of the terms' scores, a negated one counting 1 minus its score.
function matchOf(row, moods) {
  const product = moods.reduce((total, { word, negated }) => total * (negated ? 1 - scoreOf(row, word) : scoreOf(row, word)), 1);
  return product ** (1 / moods.length);
}

function editDistance(one, other) {
  let above = Array.from({ length: other.length + 1 }, (_, index) => index);
  for (const letter of one) {
    const line = [above[0] + 1];
    for (let at = 0; at < other.length; at++) line.push(Math.min(line[at] + 1, above[at + 1] + 1, above[at] + (letter !== other[at])));
    above = line;
  }
  return above.at(-1);
}

// The known words that begin with a word, or differ from it in up to a third of its letters.
function nearestTerms(word) {
  const distance = (term) => (term.startsWith(word) ? 0 : editDistance(word, term));
  return sorted([...terms.keys()].filter((term) => distance(term) <= word.length / 3), distance, true).slice(0, MOST_SUGGESTIONS);
}
