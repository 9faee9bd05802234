#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| mcpassay_fuzz::host_configs(input));
