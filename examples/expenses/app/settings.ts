/** What start.js builds into the app. */
export interface Settings {
  /** The database on the server. */
  url: string;
  user: string;
  /** Differs at each start, so that replicas of an earlier server are not mixed with this one. */
  run: string;
}

declare const SETTINGS: Settings;
export const settings = SETTINGS;
