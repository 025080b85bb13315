//! Reading recordings, and turning them into summaries and pictures.
