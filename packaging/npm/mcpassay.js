#!/usr/bin/env node
// Runs the binary of this platform, which npm installs as an optional dependency.
import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { constants } from 'node:os';

const COULD_NOT_TEST = 3;
const platformPackage = `mcpassay-${process.platform}-${process.arch}`;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(COULD_NOT_TEST);
}

/** @returns {string} */
function binary() {
  const name = process.platform === 'win32' ? 'mcpassay.exe' : 'mcpassay';
  try {
    return createRequire(import.meta.url).resolve(`${platformPackage}/${name}`);
  } catch {
    return fail(
      `the package ${platformPackage} is not installed. Install without --omit=optional, ` +
        'or build mcpassay with cargo if there is none for this platform.',
    );
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: 'inherit' });
// The binary stops its servers and writes the report, so we outlive a signal and wait for it.
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
  // Windows sends Ctrl-C to both of us, and would take `kill` for a hard stop.
  process.on(signal, () => process.platform === 'win32' || child.kill(signal));
}
child.on('error', (error) => fail(`could not start the binary of ${platformPackage}: ${error.message}`));
child.on('exit', (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
