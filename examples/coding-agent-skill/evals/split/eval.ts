import { repositoryTask } from "../../task.ts";

export default repositoryTask("Divides a bill without losing a cent");
