// A Plotly chart that is updated in place. st.plotly_chart builds a new one for every change,
// which flickers while a slider is dragged.
export default function ({ data, parentElement, setTriggerValue }) {
  const element = parentElement.querySelector(".chart");
  const figure = JSON.parse(data.figure);
  element.style.height = `${figure.layout.height}px`;
  element.setAttribute("aria-label", data.description);
  window.plotlyLoaded ??= new Promise((onload) => {
    const script = Object.assign(document.createElement("script"), { src: data.library, onload });
    document.head.append(script);
  });
  window.plotlyLoaded.then(async () => {
    const saveAs = (format) => ({
      name: `Download as ${format.toUpperCase()}`,
      icon: window.Plotly.Icons[format === "png" ? "camera" : "disk"],
      click: () => window.Plotly.downloadImage(element, { format, filename: data.name, scale: 2 }),
    });
    const config = { responsive: true, displaylogo: false, modeBarButtons: [[saveAs("png"), saveAs("svg")]] };
    await window.Plotly.react(element, figure.data, figure.layout, config);
    element.removeAllListeners("plotly_click");
    if (data.clickable) element.on("plotly_click", ({ points }) => setTriggerValue("clicked", points[0].x));
  });
}
