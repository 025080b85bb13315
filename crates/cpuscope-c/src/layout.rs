//! The layout of the result structs, checked whenever the library is compiled, for any target.
//!
//! Each field must start where the one before it ends, and each struct must end with its last
//! field. There is then no padding, so compilers that align 64-bit numbers differently, as 32-bit
//! ones do, all agree. A field that has been released never moves.

use crate::{Row, Sample, Usage};
use std::mem::offset_of;

const fn size_of_field<Whole, Field>(_: fn(&Whole) -> &Field) -> usize {
    size_of::<Field>()
}

macro_rules! check_layout {
    ($type:ty, $size:literal: $($field:ident $offset:literal)*) => {
        const _: () = {
            let mut end = 0;
            $(
                assert!(offset_of!($type, $field) == $offset && end == $offset);
                end += size_of_field(|whole: &$type| &whole.$field);
            )*
            assert!(end == $size && size_of::<$type>() == $size && end % 8 == 0);
        };
    };
}

check_layout!(Usage, 320:
    size 0 processes 4 percent_of_core 8 percent_of_machine 16 percent_of_limit 24 cpu_time_ns 32
    user_time_ns 40 system_time_ns 48 elapsed_ns 56 uncertainty_ns 64 unix_time_ns 72 is_complete 80
    is_final 84 pid 88 row_count 92 remedy 96 is_restart 100 left_out_time_ns 104
    exited_children_time_ns 112 rss_bytes 120 pss_bytes 128 peak_rss_bytes 136 is_peak_rss_complete 144
    is_waiting_complete 148 waiting_time_ns 152 throttled_time_ns 160 blocked_time_ns 168
    idle_time_ns 224 state_samples 280 sampled_threads 284 is_pss_estimate 288
    is_joint_peak_complete 292 joint_peak_bytes 296 output_time_ns 304 memory_time_ns 312
);

check_layout!(Sample, 40:
    size 0 is_final 4 cpu_time_ns 8 user_time_ns 16 system_time_ns 24 unix_time_ns 32
);

check_layout!(Row, 128:
    size 0 pid 4 tid 8 cpu_time_ns 16 estimated_time_ns 24 count 32 is_count_complete 36
    waiting_time_ns 40 throttled_time_ns 48 blocked_time_ns 56 memory_bytes 112 peak_rss_bytes 120
);
