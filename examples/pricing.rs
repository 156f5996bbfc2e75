//! A shop that keeps its catalogue in Rust, and its pricing rules in Ruby.

use std::collections::BTreeMap;

use jrun::{Error, Options, Runtime, Value};

const RULES: &str = "
    class Pricing
      def total(basket) = basket.sum { |item, count| price_of(item) * (count - count / 3) }
    end
    Pricing.new";

fn main() -> Result<(), Error> {
    let catalogue = BTreeMap::from([("tea", 250), ("scone", 180)]);
    let mut ruby = Runtime::new(Options::default())?;
    ruby.define_function("price_of", move |_, (item,): (String,)| {
        catalogue.get(item.as_str()).copied().ok_or_else(|| Error::new("KeyError", format!("we do not sell {item}")))
    })?;
    let pricing: Value = ruby.eval(RULES)?;

    for basket in [BTreeMap::from([("tea", 3), ("scone", 1)]), BTreeMap::from([("caviar", 1)])] {
        match ruby.call::<u32>(&pricing, "total", (&basket,)) {
            Ok(total) => println!("{basket:?} costs {total}"),
            Err(error) => println!("{basket:?} fails: {error}"),
        }
    }
    Ok(())
}
