// Marks intervals of each sound type while a recording plays.
export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".marker");
  if (root.dataset.url === data.url) return;
  root.dataset.url = data.url;
  const media = root.querySelector("video");
  media.src = data.url;
  media.onloadedmetadata = () => media.classList.toggle("sound-only", !media.videoWidth);
  const marks = [...data.marks];
  const open = new Map();

  function element(tag, text, onclick) {
    return Object.assign(document.createElement(tag), { textContent: text, onclick });
  }

  function list() {
    const rows = marks.map((mark, index) => {
      const row = element("li", "");
      const words = `${data.types[mark.label]} ${mark.start_s.toFixed(1)}–${mark.end_s.toFixed(1)} s`;
      const remove = element("button", "×", () => change(() => marks.splice(index, 1)));
      remove.setAttribute("aria-label", `Remove ${words}`);
      row.append(element("button", words, () => (media.currentTime = mark.start_s)), remove);
      return row;
    });
    root.querySelector("ul").replaceChildren(...rows);
  }

  function change(edit) {
    edit();
    list();
    setStateValue("marked", { marks: [...marks], duration_s: media.duration });
  }

  const buttons = Object.entries(data.types).map(([label, name], index) => {
    const button = element("button", `${index + 1} · ${name}`, () => {
      if (open.has(label)) {
        const [start_s, end_s] = [open.get(label), media.currentTime].sort((a, b) => a - b);
        open.delete(label);
        if (end_s > start_s) change(() => marks.push({ label, start_s, end_s }));
      } else {
        open.set(label, media.currentTime);
      }
      button.setAttribute("aria-pressed", open.has(label));
    });
    button.setAttribute("aria-pressed", false);
    return button;
  });
  root.querySelector(".types").replaceChildren(...buttons);
  root.onkeydown = (event) => event.repeat || buttons[event.key - 1]?.click();
  media.onended = () => buttons.forEach((button) => button.ariaPressed === "true" && button.click());
  list();
}
