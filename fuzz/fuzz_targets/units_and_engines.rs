#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cpuscope_fuzz::units_and_engines(bytes));
