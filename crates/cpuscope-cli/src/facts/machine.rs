//! Every process of the machine, grouped once for the screen, text, JSON and CSV.
