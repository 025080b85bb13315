//! SVG to PNG.

use anyhow::{Context, Result};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, Font, FontData, FontKey, FontResolver, FontdbResolver};

/// Pixels for each unit of the SVG, so that text stays sharp on a dense screen.
const ZOOM: f32 = 2.0;
const BUILT_IN: FontKey = FontKey(u64::MAX);

pub fn render(svg: &str) -> Result<Vec<u8>> {
    let fonts = Fonts { installed: FontdbResolver::system() };
    let resolvers = usvg::Resolvers { font: &fonts, ..usvg::Resolvers::default() };
    let tree = usvg::Tree::from_data(svg.as_bytes(), &usvg::Options::default(), &resolvers)?;
    let (width, height) = (tree.size().width() * ZOOM, tree.size().height() * ZOOM);
    let mut pixmap =
        Pixmap::new(width as u32, height as u32).context("the picture is too large")?;
    resvg::render(&tree, Transform::from_scale(ZOOM, ZOOM), &mut pixmap.as_mut());
    Ok(pixmap.encode_png()?)
}

/// A built-in font, so that a machine with none draws the same picture. Installed fonts are looked
/// at only for a character that it lacks.
struct Fonts {
    installed: FontdbResolver,
}

impl FontResolver for Fonts {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(BUILT_IN)
    }

    fn select_fallback(&self, c: char, font: &Font, tried: &[FontKey]) -> Option<FontKey> {
        let tried: Vec<FontKey> = tried.iter().copied().filter(|&key| key != BUILT_IN).collect();
        self.installed.select_fallback(c, font, &tried)
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        match key {
            BUILT_IN => Some(FontData::new(dejavu::sans::regular(), 0)),
            _ => self.installed.load(key),
        }
    }
}
