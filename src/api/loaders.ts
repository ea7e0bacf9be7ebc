export { loadCsv, loadJson, loadJsonl, loadText, loadYaml } from "../project/loaders/load.ts";
