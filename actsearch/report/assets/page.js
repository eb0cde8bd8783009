const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const palette = data.config.range.category;
const chosen = new Set(data.chosen);
const columns = { rank: "rank", score: data.metric, formula: "function", parameters: "parameters", cost: "ns/value" };
let order = { key: "rank", sign: 1 };

// Children that are strings become text, never markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function tableRow(f) {
  const box = make("input", { type: "checkbox", checked: chosen.has(f.formula), ariaLabel: f.formula });
  box.onchange = () => {
    chosen[box.checked ? "add" : "delete"](f.formula);
    compare();
  };
  const formula = make("span", { innerHTML: f.math, title: f.formula });
  const mark = f.reference ? [make("small", {}, "reference")] : [];
  const cells = [[box], [f.rank], [f.shown], [formula, ...mark], [f.parameters], [f.cost?.toFixed(2) ?? ""]];
  return make("tr", { className: f.kind }, ...cells.map((cell) => make("td", {}, ...cell)));
}

const rows = new Map(data.functions.map((f) => [f, tableRow(f)]));

function list() {
  const { key, sign } = order;
  const words = find("#filter").value.toLowerCase().split(/\s+/);
  const shown = data.functions.filter((f) => words.every((word) => `${f.formula} ${f.kind}`.includes(word)));
  const missing = (f) => f[key] == null;
  shown.sort((a, b) => missing(a) - missing(b) || sign * ((a[key] > b[key]) - (a[key] < b[key])));
  find("tbody").replaceChildren(...shown.map((f) => rows.get(f)));
  const heads = Object.entries(columns).map(([name, title]) => {
    const onclick = () => {
      order = { key: name, sign: name === key ? -sign : 1 };
      list();
    };
    const ariaSort = name !== key ? null : sign > 0 ? "ascending" : "descending";
    return make("th", { ariaSort }, make("button", { onclick }, title));
  });
  find("thead tr").replaceChildren(make("th"), ...heads);
}

const views = new Map();

function draw(parent, charts, change = (chart) => chart) {
  views.get(parent)?.forEach((drawing) => drawing.then((result) => result.finalize()));
  parent.replaceChildren(...Object.keys(charts).map((name) => make("div", { id: `chart-${name}` })));
  const options = { actions: false, renderer: "svg", config: data.config };
  const drawings = Object.values(charts).map((chart, i) => {
    const place = parent.children[i];
    const size = { width: place.clientWidth, height: 230, autosize: { type: "fit-x", contains: "padding" } };
    return vegaEmbed(place, change({ ...size, ...structuredClone(chart) }), options);
  });
  views.set(parent, drawings);
}

function card(f, i) {
  const source = make("pre", {}, f.export);
  const copy = make("button", {}, "Copy export");
  copy.onclick = () => {
    copy.closest("details").open = true;
    getSelection().selectAllChildren(source);
    copy.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  };
  const details = make("details", {}, make("summary", {}, make("code", {}, f.formula), copy), source);
  details.style.borderColor = palette[i % palette.length];
  return details;
}

function compare() {
  const functions = [...chosen].map((formula) => data.functions.find((f) => f.formula === formula));
  find("#comparison").hidden = !functions.length;
  find("#chosen").replaceChildren(...functions.map(card));
  const drawable = Object.entries(data.overlays).filter(([name]) => functions.some((f) => f[name]));
  draw(find("#overlays"), Object.fromEntries(drawable), (chart) => {
    Object.assign(chart.encoding.color, { legend: null, scale: { domain: [...chosen] } });
    return { ...chart, datasets: { chosen: structuredClone(functions) } };
  });
}

function drawAll() {
  compare();
  draw(find("#summaries"), data.summaries);
}

document.title = `${data.name} – actsearch`;
find("h1").append(data.name);
find("#summary").append(...data.summary.flatMap(([k, v]) => [make("dt", {}, k), make("dd", {}, v)]));
find("#leaderboard").hidden = !data.metric;
find("#empty").hidden = data.functions.some((f) => !f.reference);
find("#ranking").hidden = !data.functions.length;
find("#results").hidden = !Object.keys(data.summaries).length;
find("#filter").oninput = list;
list();
drawAll();

let width = innerWidth;
onresize = () => {
  if (width !== innerWidth) drawAll();
  width = innerWidth;
};
