/** For inputs whose text becomes part of a request's path, where `..` or a slash would lead to another route. */

export const IDENTIFIER = {
  pattern: String.raw`\s*[A-Za-z][\w\-]*\s*`,
  title: "Letters, digits, _ and -, starting with a letter",
};

export const NAME = {
  pattern: String.raw`\s*[\p{L}\p{N}_][^\/\\]*`,
  title: "A name that begins with a letter, a digit or _, and has no slash",
};
