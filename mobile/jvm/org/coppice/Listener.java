package org.coppice;

/**
 * Hears news on one of Coppice's threads, one call at a time. What it throws goes to the uncaught handler.
 */
public interface Listener {
  /** One that cannot go on gets {@code {"error", "reason"}} last. */
  void onNews(String json);
}
