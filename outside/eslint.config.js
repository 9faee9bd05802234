import js from '@eslint/js';
import globals from 'globals';

const inBrowser = ['crates/*/src/web/**', 'crates/report/src/html/**'];

export default [
  { ignores: ['.outside/', 'target/'] },
  js.configs.recommended,
  { ignores: inBrowser, languageOptions: { globals: globals.node } },
  // The browser tests send functions to the page.
  { files: [...inBrowser.map((folder) => `${folder}/*.js`), 'crates/*/tests/cli/web/*.mjs', 'scripts/benchmarks/*.mjs'], languageOptions: { globals: globals.browser } },
];
