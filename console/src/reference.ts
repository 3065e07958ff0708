/** The API reference, which is Swagger UI on this server's own document. */

declare const SwaggerUIBundle: (options: object) => void;

const here = new URL(".", location.href).href.replace(/\/$/, "");

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

// The examples then work as they stand, on any port and behind a proxy.
const text = (await (await fetch("openapi.json")).text()).replaceAll("localhost:8000", here);

SwaggerUIBundle({
  spec: { ...(JSON.parse(text) as object), servers: [{ url: here }] },
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null,
});

export {};
