// The deliberate differences that random requests can meet. Each key is the topic of a row in
// docs/compatibility.md, and each function says whether a difference is that one.
export const listedDifferences = {};
