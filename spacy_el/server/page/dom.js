// Everything from a user or a knowledge base enters the page as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(message) {
  byId("error").textContent = "";
  byId("status").textContent = message;
}

export function complain(error) {
  byId("status").textContent = "";
  byId("error").textContent = `Error: ${error.message}`;
}
