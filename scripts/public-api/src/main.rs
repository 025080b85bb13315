//! Prints the public API in a rustdoc JSON file, one item a line.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list-public-api RUSTDOC.json")?;
    // Auto traits stay in: losing `Send` breaks callers as surely as losing a method does.
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    print!("{api}");
    Ok(())
}
