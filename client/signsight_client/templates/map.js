// A map of roads and signs. A sign is {id, at, label, crop, direction, side, state}, and many that
// the server has already counted together are {at, count}.
class SignMap {
  static MOST_ZOOM = 21;
  static REACH = 50;  // pixels within which signs share a marker
  static MOST_SHOWN = 4;  // in one marker; more are a number, until the map can zoom no further
  static ASIDE = 36;  // pixels from a sign's place to its picture, towards its side of the road

  constructor(element, onPick, options = {}) {
    this.map = L.map(element, {maxZoom: SignMap.MOST_ZOOM, minZoom: 1, zoomSnap: 0.5, ...options});
    this.map.attributionControl.setPrefix("Leaflet");
    L.control.scale({imperial: false}).addTo(this.map);
    this.roads = L.polyline([], {className: "road", weight: 4, interactive: false}).addTo(this.map);
    this.markers = L.layerGroup().addTo(this.map);
    Object.assign(this, {onPick, signs: [], pictured: new Set(), current: null});
    this.map.on("moveend", () => this.draw());
  }

  fit(points) {
    this.map.fitBounds(points, {padding: [48, 48], maxZoom: 19, animate: false});
  }

  show(signs) {
    this.signs = signs;
    this.draw();
  }

  // Whether the sign has a picture of its own on the map, away from the edges.
  shows({id, at}) {
    return this.pictured.has(id) && this.map.getBounds().pad(-0.05).contains(at);
  }

  draw() {
    this.markers.clearLayers();
    this.pictured = new Set();
    const isClosest = this.map.getZoom() >= SignMap.MOST_ZOOM;
    for (const {spot, signs} of this.groups()) {
      const count = signs.reduce((sum, sign) => sum + (sign.count ?? 1), 0);
      const isOpen = count === signs.length && (count <= SignMap.MOST_SHOWN || isClosest);
      const at = this.map.unproject(spot), box = document.createElement("div");
      box.append(...isOpen ? signs.map(sign => this.picture(sign)) : [this.crowd(at, count)]);
      box.style.setProperty("--columns", isOpen ? Math.ceil(Math.sqrt(count)) : 1);
      box.style.setProperty("--side", isOpen && count > 1 ? "24px" : "36px");
      for (const sign of isOpen ? signs : []) {
        this.pictured.add(sign.id);
        L.polyline([sign.at, at], {className: "leader", weight: 1, interactive: false}).addTo(this.markers);
        L.circleMarker(sign.at, {className: `dot ${sign.state ?? ""}`, radius: 4, weight: 1.5, fillOpacity: 1,
          interactive: false}).addTo(this.markers);
      }
      const icon = L.divIcon({html: box, className: "pin", iconSize: [0, 0]});
      L.marker(at, {icon, keyboard: false}).addTo(this.markers);
    }
  }

  // Each sign in view joins the first marker within reach.
  groups() {
    const view = this.map.getBounds().pad(0.2), groups = [];
    for (const sign of this.signs.filter(sign => view.contains(sign.at))) {
      const spot = this.map.project(sign.at).add(SignMap.aside(sign));
      const isNear = ({x, y}) => Math.max(Math.abs(x - spot.x), Math.abs(y - spot.y)) < SignMap.REACH;
      const group = groups.find(group => isNear(group.spot));
      if (group) group.signs.push(sign); else groups.push({spot, signs: [sign]});
    }
    return groups;
  }

  static aside({direction, side, count}) {
    if (count) return [0, 0];
    if (direction == null || !side) return [0, -SignMap.ASIDE];
    const angle = (direction + (side === "left" ? 90 : -90)) * Math.PI / 180;
    return [SignMap.ASIDE * Math.sin(angle), -SignMap.ASIDE * Math.cos(angle)];
  }

  picture(sign) {
    const button = document.createElement("button"), name = sign.label.replaceAll("_", " ");
    Object.assign(button, {title: name, className: sign.state ?? "", onclick: () => this.onPick(sign.id)});
    button.classList.toggle("current", sign.id === this.current);
    button.append(sign.crop ? Object.assign(new Image(), {src: sign.crop, alt: name}) : "?");
    return button;
  }

  crowd(at, count) {
    return Object.assign(document.createElement("button"), {
      className: "crowd",
      title: `${count} signs`,
      textContent: count.toLocaleString("en", {notation: "compact"}),
      onclick: () => this.map.setView(at, this.map.getZoom() + 2),
    });
  }
}
