import { repositoryTask } from "../../task.ts";

export default repositoryTask("Rounds sales tax to a whole cent");
