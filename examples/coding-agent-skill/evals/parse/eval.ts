import { repositoryTask } from "../../task.ts";

export default repositoryTask("Reads a typed amount exactly");
