// Builds the console and the API reference into the Python package, or into the folder that is named.

import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { argv } from "node:process";
import { fileURLToPath, URL } from "node:url";

import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const out = argv[2] ?? join(root, "api/console");
const swagger = "node_modules/swagger-ui-dist";

if (!argv[2]) rmSync(out, { recursive: true, force: true });
mkdirSync(out, { recursive: true });
cpSync(join(root, "console/public"), out, { recursive: true });
for (const name of ["swagger-ui-bundle.js", "swagger-ui-bundle.js.LICENSE.txt", "swagger-ui.css"]) {
  cpSync(join(root, swagger, name), join(out, name));
}

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: {
    main: "console/src/main.tsx",
    console: "console/src/styles/index.css",
    reference: "console/src/reference.ts",
  },
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  metafile: true,
});

const bundled = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const licences = [...new Set([...bundled, swagger])].sort().flatMap((folder) =>
  readdirSync(join(root, folder))
    .filter((name) => /^(licen[cs]e|notice)/i.test(name))
    .map((name) => `# ${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(root, folder, name), "utf8")}`),
);
writeFileSync(join(out, "licences.txt"), licences.join("\n\n"));
