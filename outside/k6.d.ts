// What the exported load script takes from k6. Running it under k6 is what tests those calls.
declare module 'k6';
declare module 'k6/*';
declare const __ENV: Record<string, string>;
