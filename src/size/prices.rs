//! The flags that put a price on requests.

use std::path::PathBuf;

use kubefit_plan::{Prices, Question};

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Money")]
pub struct PriceFlags {
    /// What a core costs an hour
    #[arg(long, value_name = "PRICE", value_parser = price, requires = "memory_price")]
    cpu_price: Option<f64>,

    /// What a GiB of memory costs an hour
    #[arg(long, value_name = "PRICE", value_parser = price, requires = "cpu_price")]
    memory_price: Option<f64>,

    /// Take both prices from these types of node, priced by the hour
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cpu_price", "memory_price"])]
    pub node_types: Option<PathBuf>,
}

impl PriceFlags {
    pub fn is_given(&self) -> bool {
        self.cpu_price.is_some() || self.node_types.is_some()
    }

    pub fn read(&self, question: &mut Question) -> Result<Option<Prices>, Failure> {
        let Some(path) = &self.node_types else {
            let both = self.cpu_price.zip(self.memory_price);
            return Ok(both.map(|(core, gibibyte)| Prices { core, gibibyte }));
        };
        let (types, notes) = crate::node_types::read(path)?;
        question.input_notes.extend(notes);
        Ok(Prices::of_types(&types, &question.cluster))
    }
}

fn price(text: &str) -> Result<f64, &'static str> {
    let price = text.parse().ok().filter(|price| (0.0..1e9).contains(price));
    price.ok_or("write a number without its currency, such as 0.035")
}
