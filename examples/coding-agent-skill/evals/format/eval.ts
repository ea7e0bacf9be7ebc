import { repositoryTask } from "../../task.ts";

export default repositoryTask("Shows refunds and large amounts");
