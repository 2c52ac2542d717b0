//! Row loops with the numbers of dense columns and of sparse slots as constants, so that they unroll.

/// Calls a method whose constant is the width, or 0 where that has no loop of its own.
macro_rules! with_width {
    ($width:expr, $self:ident.$kernel:ident($($argument:expr),*)) => {
        with_width!($width, $self.$kernel($($argument),*), 1 2 3 4 5 6)
    };
    ($width:expr, $self:ident.$kernel:ident $arguments:tt, $($small:literal)*) => {
        match $width {
            $($small => $self.$kernel::<$small>$arguments,)*
            _ => $self.$kernel::<0>$arguments,
        }
    };
}

/// Runs `$body` with `$slots` as a range whose length is a constant, if it is short.
macro_rules! with_slots {
    ($slots:ident = $range:expr, $body:block) => {
        with_slots!($slots = $range, $body, 1 2 3 4)
    };
    ($slots:ident = $range:expr, $body:block, $($few:literal)*) => {{
        let $slots = $range;
        match $slots.end - $slots.start {
            $($few => {
                let $slots = $slots.start..$slots.start + $few;
                $body
            })*
            _ => $body,
        }
    }};
}

pub(super) use {with_slots, with_width};

/// The width in a method that `with_width!` has called.
#[inline(always)]
pub fn known<const WIDTH: usize>(width: usize) -> usize {
    if WIDTH == 0 {
        width
    } else {
        WIDTH
    }
}
