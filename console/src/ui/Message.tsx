/** Words of the server, which puts commands and keys between backticks. */
export function Message({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));
}
