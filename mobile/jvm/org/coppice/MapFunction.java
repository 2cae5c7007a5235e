package org.coppice;

/** A view's map function. Any threads may call it at once. If it throws, the query fails. */
public interface MapFunction {
  void map(String document, Emitter emitter);

  /** Takes rows until the map function returns. */
  interface Emitter {
    /** Both are JSON. */
    void emit(String key, String value);
  }
}
