// HTML from the server, in which anything with data-choice is a button. A choice is state, not an event,
// so it is sent again with every re-run and an interrupted one cannot lose it.
export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".choices");
  if (root.shown !== data.scope + data.html) {
    root.shown = data.scope + data.html;
    root.innerHTML = data.html;
  }
  root.onclick = ({ target }) => {
    const button = target.closest("[data-choice]");
    if (!button) return;
    root.querySelectorAll("[data-choice]").forEach((one) => one.setAttribute("aria-pressed", one === button));
    setStateValue("choice", { id: Math.random(), scope: data.scope, value: button.dataset.choice });
  };
}
