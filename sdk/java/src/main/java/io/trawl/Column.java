package io.trawl;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Gives a component of your record its name in Trawl, in results and in rows that are sent. */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.RECORD_COMPONENT, ElementType.FIELD})
public @interface Column {
  /**
   * A name such as {@code items.title}, {@code channel:near} or {@code _op}.
   */
  String value();
}
