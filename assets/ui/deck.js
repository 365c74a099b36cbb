// What Streamlit cannot ask of deck.gl: a slow click, a click's place, a camera that knows the map's width,
// and ground that is not painted again for every move of a slider.
//
// deck.gl takes a press for a click only if it ends within 250 ms, and counts its own search for what lies
// under the pointer against that time. With no graphics card the search alone can take longer.
// Streamlit does not pass `eventRecognizerOptions` on, so the limit is lifted on the running map.

const AT_REST_MS = 400;

// The Deck that draws on a canvas. React holds it in a hook of a component further up.
window.deckOf = (canvas) => {
  const key = Object.keys(canvas).find((name) => name.startsWith("__reactFiber"));
  for (let fiber = canvas[key]; fiber; fiber = fiber.return) {
    for (let hook = fiber.memoizedState; hook; hook = hook.next) {
      if (hook.memoizedState?.current?.deck) return hook.memoizedState.current.deck;
    }
  }
};

// The pointer passes through a layer that is marked `inert`, and ground that is pictured is not painted.
function filterLayers(deck, canvas) {
  const layerFilter = ({ layer, isPicking }) => (isPicking ? !layer.props.inert : (canvas.ground?.paints(layer) ?? true));
  if (!deck.props.layerFilter) deck.setProps({ layerFilter });
}

function meetPointer({ target }) {
  const canvas = target.closest?.('[data-testid="stDeckGlJsonChart"]')?.querySelector("canvas");
  const deck = canvas && window.deckOf(canvas);
  if (!deck?.isInitialized) return;
  deck.eventManager.manager.get("click").set({ time: Infinity });
  filterLayers(deck, canvas);
}

// Zooms out until the subject fits across. Then slides to fill the frame with ground, as far as the subject stays
// clear of the sides and the legend. Ground that is too narrow goes to the right, since the legend is on the left.
function camera({ view, subject: [west, , east], ground }, width) {
  const zoom = Math.min(view.zoom, Math.log2(((width - 70) * 360) / 512 / (east - west)));
  const degrees = (px) => (px * 360) / 512 / 2 ** zoom;
  const [middle, half] = [view.longitude, degrees(width / 2)];
  const filling = ground ? Math.min(Math.max(middle, ground[0] + half), ground[2] - half) : middle;
  const least = Math.min(middle, east - half + degrees(90));
  const most = Math.max(middle, west + half - degrees(290));
  return { ...view, zoom, longitude: Math.min(Math.max(filling, least), most) };
}

function whenDrawn(holder, act) {
  const canvas = holder.closest('[class*="st-key-map-frame"]')?.querySelector("canvas");
  const deck = canvas && window.deckOf(canvas);
  if (deck?.isInitialized && canvas.clientWidth) act(deck, canvas);
  else if (holder.isConnected) setTimeout(whenDrawn, 40, holder, act);
}

// Once for each camera that the server sends, so that the user's own panning stays.
function fitOnce(deck, canvas, fit) {
  if (canvas.fitted === JSON.stringify(fit)) return;
  canvas.fitted = JSON.stringify(fit);
  deck.props.onViewStateChange({ viewId: "default-view", viewState: camera(fit, canvas.clientWidth), interactionState: {} });
}

// With no graphics card, most of a frame's time goes to the ground under the route. So once the camera rests, a
// picture of those layers lies behind the map in their place, until the camera or their data change.
function pictureGround(deck, canvas) {
  const picture = Object.assign(document.createElement("canvas"), { className: "ground", hidden: true });
  const ground = { ids: [], pictured: null };
  const layers = () => deck.layerManager.getLayers().filter(({ id }) => ground.ids.includes(id));
  const scene = () => [
    String([canvas.width, canvas.height, deck.getViewports()[0]?.pixelProjectionMatrix]),
    ...layers().flatMap(({ id, props }) => [id, props.data]),
  ];
  let taking = false;
  let timer;

  function take() {
    if (!canvas.isConnected || !layers().length || !layers().every((layer) => layer.isLoaded)) return;
    if (deck.layerManager.needsUpdate()) return; // Data is drawn from the next frame on, which sets the timer again.
    taking = true;
    deck._drawLayers("ground");
    Object.assign(picture, { width: canvas.width, height: canvas.height }).getContext("2d").drawImage(canvas, 0, 0);
    [taking, ground.pictured] = [false, scene()];
    deck._drawLayers("route");
  }

  canvas.after(picture);
  filterLayers(deck, canvas);
  ground.paints = ({ id }) => (ground.ids.includes(id) ? taking || !ground.pictured : !taking);
  deck.setProps({
    onBeforeRender() {
      const [then, now] = [ground.pictured, scene()];
      if (then?.length !== now.length || now.some((part, index) => part !== then[index])) ground.pictured = null;
      picture.hidden = !ground.pictured;
      clearTimeout(timer);
      if (!ground.pictured) timer = setTimeout(take, AT_REST_MS);
    },
  });
  return ground;
}

// A press that ends where it began is a click, on anything or on nothing. One that moved has panned the map.
function reportPlaces(holder, report) {
  const frame = holder.closest('[class*="st-key-map-frame"]');
  if (!frame) return;
  frame.onpointerdown = (down) => (frame.pressed = down);
  frame.onpointerup = ({ target, button, clientX, clientY }) => {
    const canvas = target.closest('[data-testid="stDeckGlJsonChart"]')?.querySelector("canvas");
    const moved = Math.hypot(clientX - frame.pressed?.clientX, clientY - frame.pressed?.clientY);
    if (!canvas || button || target.closest("button") || !(moved < 5)) return;
    const { left, top } = canvas.getBoundingClientRect();
    const [lon, lat] = window.deckOf(canvas).getViewports()[0].unproject([clientX - left, clientY - top]);
    report({ lat, lon });
  };
}

export default function ({ data, parentElement, setTriggerValue }) {
  const holder = parentElement.host ?? parentElement;
  setTimeout(whenDrawn, 0, holder, (deck, canvas) => {
    if (data.fit) fitOnce(deck, canvas, data.fit);
    if (data.ground.length) (canvas.ground ??= pictureGround(deck, canvas)).ids = data.ground;
  });
  if (data.places) setTimeout(reportPlaces, 0, holder, (place) => setTriggerValue("place", place));
  for (const type of ["pointermove", "pointerdown"]) document.addEventListener(type, meetPointer, { capture: true });
}
