import { render } from "preact";
import { App } from "./App";
import "./styles/base.css";
import "./styles/query.css";
import "./styles/graph.css";

render(
  "rawJSON" in JSON ? <App /> : <p class="empty">The console needs Chrome 114, Firefox 135, Safari 18.4 or later.</p>,
  document.body,
);
