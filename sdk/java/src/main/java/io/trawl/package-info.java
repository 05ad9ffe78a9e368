/**
 * The Java client of Trawl. Start at {@link io.trawl.TrawlClient}.
 */
package io.trawl;
