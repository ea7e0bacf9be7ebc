// Values that more than one kind of option takes.
import * as z from "zod";

export const imageField = z.string().regex(/^\w[\w.:/@-]*$/, "expected an image name");

export const userField = z.string().regex(/^\w[\w.-]*(:\w[\w.-]*)?$/, 'expected a user, such as "root" or "1000:1000"');

export const isRootUser = (user: string): boolean => /^(root|0|)(:|$)/.test(user);
