import { API, call } from "./api.js";
import { announce, block, counted, fill, h, reporting, size, table } from "./dom.js";

export async function reviewsPage() {
  const waiting = await call("GET", "/reviews");
  document.title = "Reviews · mergen-sandbox";
  const row = (run) => [h("a", { href: `#reviews/${run.id}` }, run.question ?? "A script"), run.author, run.data.join(", "), new Date(run.created).toLocaleString()];
  return [h("h1", {}, "Waiting for review"), waiting.length ? table(["Question", "Author", "Data", "Asked"], waiting.map(row)) : h("p.quiet", {}, "Nothing is waiting.")];
}

export async function reviewPage(id) {
  const review = await call("GET", `/reviews/${id}`);
  const done = h("p", { hidden: !review.reviewed }, "Every item is decided. ", h("a", { href: "#reviews" }, "Back to the list"));
  return [
    h("h1", {}, review.question ?? "A script"),
    h("p.quiet", {}, `By ${review.author}, on ${review.data.join(", ")}. The author sees an item only once you release it. A script can disguise values, so read it first.`),
    review.items.map((item) => card(item, `/reviews/${id}/items/${item.id}`, (now) => (done.hidden = !now.reviewed))),
    done,
  ];
}

function card(item, path, onDecided) {
  const [verdict, trouble] = [h("span.grow"), h("div")];
  const show = ({ released, reviewer }) => fill(verdict, released === null ? h("span.quiet", {}, "Undecided") : h(released ? "strong.good" : "strong.bad", {}, `${released ? "Released" : "Withheld"} by ${reviewer}`));
  const button = (name, release) => h("button", {
    "aria-label": `${name}: ${item.name}`,
    onclick: reporting(trouble, async () => {
      const review = await call("PUT", path, { release });
      show(review.items.find((each) => each.id === item.id));
      announce(verdict.textContent);
      onDecided(review);
    }),
  }, name);
  show(item);
  const facts = [item.type, size(item.size), item.rows !== null && counted(item.rows, "row")].filter(Boolean).join(" · ");
  return h("section.card", {},
    h("h2", {}, item.name, h("span.quiet", {}, ` · ${facts}`)),
    flag(item),
    item.type.startsWith("image/") && h("img", { src: API + path, alt: item.name }),
    item.text && block(item.text),
    item.is_cut && h("p.notice", {}, "This is only its start. Download it to see all that you would release."),
    h("div.actions", {}, verdict, h("a", { href: API + path, download: "" }, "Download"), button("Withhold", false), button("Release", true)),
    trouble,
  );
}

function flag({ withheld_values: values, withheld_count: count }) {
  if (values === null) return h("p.notice", {}, "Not searched for input values. Look at it yourself.");
  if (!count) return h("p.quiet", {}, "No withheld input value was found in it.");
  return h("p.notice.failure", {}, h("strong", {}, `Holds ${counted(count, "withheld input value")}: `), values.join(", "), count > values.length && ", …");
}
