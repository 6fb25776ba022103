const filter = document.getElementById("filter");
const records = [...document.querySelectorAll("tbody tr")];

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (texts) => {
    const text = texts.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  for (const record of records) {
    record.hidden = !matches([...record.cells].map((cell) => cell.textContent));
  }
  for (const section of document.querySelectorAll("section")) {
    const rows = [...section.querySelectorAll(".row")];
    for (const row of rows) {
      const stories = [...row.querySelectorAll("button")].map((bar) => bar.title);
      row.hidden = !matches([section.dataset.group, ...stories]);
    }
    section.hidden = rows.every((row) => row.hidden);
  }
  const shown = records.filter((record) => !record.hidden).length;
  document.getElementById("count").textContent = `${shown} of ${records.length}`;
}

// A click on a bar shows the commit that began it.
document.addEventListener("click", ({ target }) => {
  if (!target.matches(".track button")) return;
  for (const record of records) {
    record.classList.toggle("chosen", record.dataset.revision === target.dataset.revision);
  }
  document.querySelector(".chosen")?.scrollIntoView({ block: "center" });
});

// `audit.html#zk-a` opens with that filter.
filter.value = decodeURIComponent(location.hash.slice(1));
filter.addEventListener("input", applyFilter);
applyFilter();
