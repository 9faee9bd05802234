// What the browser tests share. Each runs in an empty folder, with MCPASSAY and TESTBED set.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** @typedef {import('playwright-core').Page} Page */

export const { MCPASSAY = '', TESTBED = '', SCREENSHOTS } = process.env;
export const OUTSIDE = fileURLToPath(new URL('../../../../../.outside/', import.meta.url));
export const MARKUP = '<img src=x onerror="document.title=\'ran\'"><script>document.title="ran"</script>';
const FLAGS = ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync'];
/** Generous, for a machine under load. */
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);
const DESKTOP = { width: 1440, height: 860 };

/** JSON is YAML too. @param {string} path @param {unknown} value */
export const write = (path, value) => writeFileSync(path, JSON.stringify(value));

/** Runs mcpassay to its end. @param {number} code the exit code that it must give @param {string[]} args */
export function mcpassay(code, ...args) {
  const ran = spawnSync(MCPASSAY, args, { encoding: 'utf8' });
  assert.equal(ran.status, code, ran.stdout + ran.stderr);
  return ran.stdout;
}

/** Starts a program that runs until this script ends, and gives the first URL that it prints. @param {string} program @param {string[]} args */
export function serve(program, ...args) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  process.on('exit', () => child.kill());
  let printed = '';
  /** @type {Promise<string>} */
  const url = new Promise((resolve, reject) => {
    child.on('exit', () => reject(new Error(`${program} ended: ${printed}`)));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => /(http:\S+)\s/.exec((printed += chunk))?.slice(1).forEach(resolve));
    }
  });
  return url.then((link) => ({ link, child }));
}

/** A scripted model, as the project file names one. @param {string} name @param {unknown[]} turns */
export async function model(name, turns) {
  write(`${name}.json`, [{ when: '', turns }]);
  const { link } = await serve(TESTBED, 'model', `${name}.json`);
  return { provider: 'openai-compatible', base_url: `${link}/v1`, model: name, api_key: `sk-key-of-${name}-0123456789` };
}

/**
 * Runs a test, which fails if the page logs an error or asks another host for anything.
 * @param {(page: Page) => Promise<void>} test @param {RegExp} [provoked] the errors that the test itself causes
 */
export async function inBrowser(test, provoked) {
  const executablePath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'chromium')).find(existsSync);
  assert.ok(executablePath, 'chromium is not on PATH');
  /** @type {typeof import('playwright-core')} */
  const { chromium } = createRequire(OUTSIDE)('playwright-core');
  const browser = await chromium.launch({ executablePath, args: FLAGS, timeout: PATIENCE_MS });
  const page = await browser.newPage({ viewport: DESKTOP, reducedMotion: 'reduce' });
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const errors = [];
  page.on('console', (message) => message.type() === 'error' && !provoked?.test(message.text()) && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(String(error.stack)));
  page.on('request', (request) => /^(data:|file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || errors.push(`asked for ${request.url()}`));
  try {
    await test(page);
    assert.deepEqual(errors, []);
  } catch (error) {
    console.error(error, errors, (await page.locator('body').innerText()).slice(0, 4000));
    process.exitCode = 1;
  }
  await browser.close();
  process.exit();
}

/** Waits until this text is in view. @param {Pick<Page, 'getByText'>} place @param {string | RegExp} text */
export const sees = (place, text) => place.getByText(text).filter({ visible: true }).first().waitFor();

/** @param {Page} page @param {string} name */
export const press = (page, name) => page.getByRole('button', { name, exact: true }).first().click();

/** @param {Page} page @param {string} name */
export const turnTo = (page, name) => page.getByRole('link', { name }).click();

/** @param {Page} page @param {string} name */
export const field = (page, name) => page.getByLabel(name, { exact: true });

/** Opens a tool, resource or prompt of the present list. @param {Page} page @param {string} name */
export async function choose(page, name) {
  await field(page, 'Search the list').fill(name);
  await page.locator('.catalogue [role=option]', { has: page.getByText(name, { exact: true }) }).click();
  await field(page, 'Search the list').fill('');
}

/** @param {Page} page @param {string} name */
export async function screenshot(page, name) {
  if (!SCREENSHOTS) return;
  const views = /** @type {const} */ ([['phone', 'light', { width: 390, height: 1100 }], ['dark', 'dark', DESKTOP], ['light', 'light', DESKTOP]]);
  for (const [view, colorScheme, size] of views) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    await page.waitForTimeout(300);
    await page.screenshot({ path: join(SCREENSHOTS, `${name}-${view}.png`) });
  }
}
