package org.coppice;

/** Answers JSON with JSON, or with null to leave things as they are. */
public interface Editor {
  String edit(String json);
}
