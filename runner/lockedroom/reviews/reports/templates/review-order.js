// The natural order of answers: dates by day, amounts and periods by size, and then words.

const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const MONTH = `(?<month>${MONTHS.join("|")})[a-z]*\\.?`;
const DAY = "(?<day>\\d\\d?)(?:st|nd|rd|th)?";
const DATES = [
  "(?<year>\\d{4})-(?<month>\\d\\d)-(?<day>\\d\\d)",
  `(?:${DAY} (?:of )?)?${MONTH},? (?<year>\\d{4})`,
  `${MONTH} ${DAY},? (?<year>\\d{4})`,
].map((pattern) => new RegExp(`^${pattern}`, "i"));
const AMOUNT = new RegExp(
  "^(?<sign>[-−(])?(?:[A-Z]{0,3}\\p{Sc}|[A-Z]{3})?\\s?(?<innerSign>[-−(])?" +
    "(?<digits>\\d+(?:[.,'’]\\d+|\\s\\d{3}(?!\\d))*)[\\s-]?" +
    "(?:(?:business|calendar|working) )?(?<unit>[A-Za-z]*)",
  "u",
);
// Periods are in days.
const UNITS = new Map(Object.entries({
  k: 1e3, thousand: 1e3, m: 1e6, mm: 1e6, mn: 1e6, million: 1e6, b: 1e9, bn: 1e9, billion: 1e9,
  trillion: 1e12, hour: 1 / 24, week: 7, month: 365 / 12, year: 365,
}));

function dateOf(text) {
  const date = DATES.map((pattern) => pattern.exec(text)).find(Boolean)?.groups;
  if (!date) return null;
  const month = Number(date.month) || MONTHS.indexOf(date.month.toLowerCase()) + 1;
  return date.year * 1e4 + month * 100 + Number(date.day ?? 0);
}

function amountOf(text) {
  // "Thirty (30) days" sorts as "30 days".
  const amount = AMOUNT.exec(text.replace(/^[a-z -]{3,30}\((\d+)\)/i, "$1"))?.groups;
  if (!amount) return null;
  const { sign, innerSign, digits, unit } = amount;
  const hasDecimalComma = /,(\d\d?|\d{4,})$|\..*[.,]/.test(digits);
  const number = hasDecimalComma
    ? digits.replace(/[^\d,]/g, "").replace(",", ".")
    : digits.replace(/[^\d.]/g, "");
  const scale = UNITS.get(unit.toLowerCase().replace(/s$/, "")) ?? 1;
  return (sign || innerSign ? -1 : 1) * parseFloat(number) * scale;
}

function sortKey(text) {
  const start = text.slice(0, 200);
  const date = dateOf(start);
  const amount = date ?? amountOf(start);
  return { kind: date !== null ? 0 : amount !== null ? 1 : 2, value: amount ?? 0, text };
}

function compareKeys(a, b) {
  return a.kind - b.kind || a.value - b.value || collator.compare(a.text, b.text);
}
