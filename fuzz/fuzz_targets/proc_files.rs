#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cpuscope_fuzz::proc_files(bytes));
