// What the routes of the test lab take and return.

/** Text such as `"90s"` or `"24h"`, or a number of milliseconds. */
export type Duration = string | number;

/** Which requests go wrong, how often, and in what way. */
export interface Fault {
  verbs?: string[];
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  user?: string;
  onlyChanges?: boolean;
  nth?: number;
  times?: number;
  probability?: number;
  seed?: number;
  effect?: "fail" | "lostAnswer" | "freeze" | "holdWatch" | "cutWatch" | "expireWatch" | "staleList";
  delay?: string;
  status?: number;
  reason?: string;
  revision?: number;
}

export interface Rule {
  id: number;
  matched: number;
  fired: number;
  fault: Fault;
}

/** One change to an object. */
export interface Revision {
  revision: number;
  time: string;
  type: "ADDED" | "MODIFIED" | "DELETED";
  user: string;
  manager: string;
  verb: string;
  subresource: string;
  diff: string;
}

export interface History {
  /** Oldest first. */
  revisions: Revision[];
  /** Set if the recording has dropped changes to objects of this resource. */
  cut: object | null;
}
