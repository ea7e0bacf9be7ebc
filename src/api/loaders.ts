export { harborTasks } from "../harbor/tasks.ts";
export { loadCsv, loadJson, loadJsonl, loadParquet, loadText, loadXlsx, loadYaml } from "../project/loaders/load.ts";
