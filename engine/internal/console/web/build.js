// Writes the files that the binary embeds into the folder given.

import { cp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { argv } from "node:process";
import { build } from "esbuild";

const out = argv[2];
await rm(out, { recursive: true, force: true });
await cp("static", out, { recursive: true });

const { metafile } = await build({
  entryPoints: { console: "src/main.tsx" },
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  metafile: true,
  banner: { js: "/*! Holds libraries whose licences are in licenses.txt, beside this file. */" },
});

const folders = Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const notices = [...new Set(folders)].sort().map(async (folder) => {
  const { name, version } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
  const licence = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  return `== ${name} ${version} ==\n\n${await readFile(`${folder}/${licence}`, "utf8")}`;
});
await writeFile(`${out}/licenses.txt`, (await Promise.all(notices)).join("\n"));
