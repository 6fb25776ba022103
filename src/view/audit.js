const ROOMY_ROWS = 32;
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
    const shown = rows.filter((row) => !row.hidden).length;
    section.hidden = shown === 0;
    section.querySelector(".columns").classList.toggle("dense", shown > ROOMY_ROWS);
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
function followAddress() {
  filter.value = location.hash.slice(1);
  try {
    filter.value = decodeURIComponent(filter.value);
  } catch {
    // A stray % stands for itself.
  }
  applyFilter();
}

filter.addEventListener("input", applyFilter);
addEventListener("hashchange", followAddress);
followAddress();
