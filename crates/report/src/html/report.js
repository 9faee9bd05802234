// Filters the findings, and opens everything for printing. The page reads whole without this.
(() => {
  const form = /** @type {HTMLFormElement | null} */ (document.getElementById('filters'));
  const findings = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('.finding'))];

  if (form) {
    const texts = findings.map((finding) => (finding.querySelector('summary')?.textContent ?? '').toLowerCase());
    const filter = () => {
      const choice = new FormData(form);
      const words = String(choice.get('words')).toLowerCase().split(/\s+/);
      findings.forEach((finding, index) => {
        const { severity = '', gate } = finding.dataset;
        const fits = choice.getAll('severity').includes(severity) && ['', gate].includes(String(choice.get('gate')));
        finding.hidden = !(fits && words.every((word) => texts[index].includes(word)));
      });
      const shown = findings.filter((finding) => !finding.hidden).length;
      form.querySelector('output')?.replaceChildren(`${shown} of ${findings.length} shown`);
    };
    form.addEventListener('input', filter);
    form.addEventListener('keydown', (event) => event.key === 'Enter' && event.preventDefault());
    form.hidden = false;
    filter();
  }

  addEventListener('beforeprint', () => {
    const closed = [...document.querySelectorAll('details')].filter((each) => !each.open && !each.closest('#conformance'));
    closed.forEach((each) => (each.open = true));
    addEventListener('afterprint', () => closed.forEach((each) => (each.open = false)), { once: true });
  });
})();
