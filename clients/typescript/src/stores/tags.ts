/** A tag as the server lists it. JavaScript has no case folding, and this stands in for it in all but rare scripts. */
export const foldTag = (tag: string): string =>
  tag
    .normalize("NFKC")
    .replace(/[^ı]+/g, (letters) => letters.toLowerCase().toUpperCase().toLowerCase())
    .replace(/ς/g, "σ")
    .normalize("NFKC")
    .replace(/^[#\s]+/, "")
    .trimEnd();
