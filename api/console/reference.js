import { byId, element, fill, offerThemes } from "./dom.js";

const LIMITS = { minimum: "from", maximum: "up to", maxLength: "longest", maxItems: "most items", default: "default" };

const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
const written = (example, indent) => (typeof example === "string" ? example : JSON.stringify(example, null, indent));
const titleOf = (name) => name.replace(/_[\w.]*\.(\w+)_$/, " of $1");
const anchorOf = (name) => `type-${name.replace(/\W/g, "_")}`;

function typeOf(schema) {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return choices.flatMap((each, index) => [index > 0 && " or ", ...typeOf(each)]);
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return [element("a", { href: `#${anchorOf(name)}` }, titleOf(name))];
  }
  const limits = Object.keys(LIMITS).filter((limit) => schema[limit] !== undefined && schema[limit] !== null);
  const notes = limits.map((limit) => `${LIMITS[limit]} ${JSON.stringify(schema[limit])}`).join(", ");
  const plain = schema.enum?.map((each) => JSON.stringify(each)).join(", ") ?? schema.format ?? schema.type ?? "any";
  const kind = schema.items ? ["list of ", ...typeOf(schema.items)] : [[plain].flat().join(" or ")];
  return [...kind, notes && element("span", { class: "muted" }, ` (${notes})`)];
}

function table(fields) {
  const row = ({ name, schema, place, description }) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, element("code", {}, name)),
      element("td", {}, place && `${place}: `, typeOf(schema), description && element("p", { class: "muted" }, prose(description))),
    );
  return fields.length > 0 && element("table", {}, fields.map(row));
}

const fieldsOf = ({ properties = {} }, place) => Object.entries(properties).map(([name, schema]) => ({ name, schema, place }));

function curl({ method, route, parameters = [], requestBody, security }) {
  const given = parameters.filter(({ required }) => required);
  const filled = route.replace(/{(\w+)}/g, (_, name) => given.find((each) => each.name === name).example);
  const query = new URLSearchParams(given.filter((each) => each.in === "query").map((each) => [each.name, each.example]));
  const url = new URL(`.${filled}${query.size > 0 ? `?${query}` : ""}`, location);
  const [body] = Object.values(requestBody?.content ?? {});
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}'${url}'`,
    security.length === 1 && '-H "Authorization: Bearer $KEY"',
    body && `-d '${written(body.example)}'`,
  ];
  return element("pre", { tabindex: 0 }, lines.filter(Boolean).join(" \\\n  "));
}

function answer([status, { description, content = {} }]) {
  const [body] = Object.values(content);
  if (!body) return element("p", { class: "muted" }, `${status} `, prose(description));
  const title = element("summary", {}, `${status} `, body.schema.$ref ? typeOf(body.schema) : prose(description));
  return element("details", {}, title, element("pre", { tabindex: 0 }, written(body.example, 2)));
}

function operationCard(operation, schemas) {
  const { method, route, operationId, summary, description, parameters = [], requestBody, responses } = operation;
  const bodyType = requestBody?.content["application/json"]?.schema.$ref.split("/").pop();
  const tone = { GET: "good", DELETE: "bad" }[method] ?? "other";
  const inputs = parameters.map((each) => ({ ...each, place: each.required ? each.in : `optional ${each.in}` }));
  return element(
    "section",
    { class: "card", id: operationId },
    element("h3", {}, summary),
    element("div", { class: "row" }, element("span", { class: `badge ${tone}` }, method), element("code", {}, route)),
    element("p", { class: "muted" }, prose(description), " In Python: ", element("code", {}, `client.${operationId}`)),
    table([...inputs, ...fieldsOf(schemas[bodyType] ?? {}, "body")]),
    curl(operation),
    Object.entries(responses).filter(([status]) => status !== "default").map(answer),
  );
}

function show({ paths, tags, components: { schemas } }) {
  const operations = Object.entries(paths).flatMap(([route, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, route, method: method.toUpperCase() })),
  );
  const grouped = (build) =>
    tags.flatMap(({ name }) => [element("h2", {}, name), ...operations.filter((each) => each.tags.includes(name)).map(build)]);
  const types = Object.entries(schemas).map(([name, schema]) =>
    element("section", { class: "card", id: anchorOf(name) }, element("h3", {}, titleOf(name)), table(fieldsOf(schema))),
  );
  fill(byId("contents"), grouped(({ operationId, summary }) => element("a", { href: `#${operationId}` }, summary)));
  fill(byId("reference"), grouped((operation) => operationCard(operation, schemas)), element("h2", {}, "Types"), types);
  byId(location.hash.slice(1))?.scrollIntoView();
}

offerThemes(byId("theme"));
try {
  show(await (await fetch("openapi.json")).json());
} catch (error) {
  fill(byId("reference"), element("p", { class: "state error" }, `The reference could not be loaded: ${error.message}`));
}
