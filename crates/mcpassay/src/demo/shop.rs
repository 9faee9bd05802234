//! Orders and refunds, in memory. Knows nothing of MCP. Money is in whole cents.

use std::collections::BTreeMap;

use serde::Serialize;

pub const CURRENCY: &str = "USD";
const MAX_ORDERS: usize = 100_000;

pub struct Product {
    pub item: &'static str,
    sku: &'static str,
    price: u32,
}

const BOOK: Product = Product { item: "book", sku: "BK-1001", price: 2499 };
const LAMP: Product = Product { item: "lamp", sku: "LP-2040", price: 5900 };
const MUG: Product = Product { item: "mug", sku: "MG-3300", price: 1250 };
const PEN: Product = Product { item: "pen", sku: "PN-4120", price: 399 };
pub const CATALOGUE: [Product; 4] = [BOOK, LAMP, MUG, PEN];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Paid,
    Refunded,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Order {
    pub id: u32,
    pub customer: String,
    pub item: &'static str,
    pub sku: &'static str,
    pub total: u32,
    pub currency: &'static str,
    pub status: Status,
}

/// Why the shop said no, in words that tell a model what to do next.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("Order {0} does not exist. Use find_orders to look up a customer's order ids.")]
    NoSuchOrder(u32),
    #[error("Order {0} is already refunded, so nothing more was paid back.")]
    AlreadyRefunded(u32),
    #[error("The shop does not sell that item.")]
    NoSuchItem,
    #[error("The shop cannot hold any more orders. Use delete_order to make room.")]
    Full,
}

pub struct Shop {
    orders: BTreeMap<u32, Order>,
    next_id: u32,
}

impl Shop {
    /// A shop with orders 410 to 413.
    pub fn seeded() -> Self {
        let mut shop = Self { orders: BTreeMap::new(), next_id: 410 };
        shop.record("grace", &MUG, Status::Refunded);
        shop.record("ada", &PEN, Status::Paid);
        shop.record("ada", &BOOK, Status::Paid);
        shop.record("grace", &LAMP, Status::Paid);
        shop
    }

    pub fn order(&self, id: u32) -> Result<&Order, Rejection> {
        self.orders.get(&id).ok_or(Rejection::NoSuchOrder(id))
    }

    /// Newest first.
    pub fn orders(&self) -> impl Iterator<Item = &Order> {
        self.orders.values().rev()
    }

    /// Newest first, whatever the case of the name.
    pub fn orders_of(&self, customer: &str) -> impl Iterator<Item = &Order> {
        let customer = customer.to_lowercase();
        self.orders().filter(move |order| order.customer == customer)
    }

    pub fn create(&mut self, customer: &str, item: &str) -> Result<Order, Rejection> {
        let product =
            CATALOGUE.iter().find(|product| product.item == item).ok_or(Rejection::NoSuchItem)?;
        if self.orders.len() >= MAX_ORDERS || self.next_id == u32::MAX {
            return Err(Rejection::Full);
        }
        Ok(self.record(customer, product, Status::Paid))
    }

    /// Returns the amount paid back.
    pub fn refund(&mut self, id: u32) -> Result<u32, Rejection> {
        let order = self.orders.get_mut(&id).ok_or(Rejection::NoSuchOrder(id))?;
        if order.status == Status::Refunded {
            return Err(Rejection::AlreadyRefunded(id));
        }
        order.status = Status::Refunded;
        Ok(order.total)
    }

    pub fn delete(&mut self, id: u32) -> Result<(), Rejection> {
        self.orders.remove(&id).map(drop).ok_or(Rejection::NoSuchOrder(id))
    }

    fn record(&mut self, customer: &str, product: &Product, status: Status) -> Order {
        let order = Order {
            id: self.next_id,
            customer: customer.to_lowercase(),
            item: product.item,
            sku: product.sku,
            total: product.price,
            currency: CURRENCY,
            status,
        };
        self.next_id += 1;
        self.orders.insert(order.id, order.clone());
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_is_refunded_in_full_and_only_once() {
        let mut shop = Shop::seeded();
        assert_eq!(shop.refund(412), Ok(2499));
        assert_eq!(shop.order(412).unwrap().status, Status::Refunded);
        assert_eq!(shop.refund(412), Err(Rejection::AlreadyRefunded(412)));
        assert_eq!(shop.order(411).unwrap().status, Status::Paid);
    }

    #[test]
    fn a_deleted_order_is_gone_and_its_id_is_never_reused() {
        let mut shop = Shop::seeded();
        let id = shop.create("ada", "mug").unwrap().id;
        shop.delete(id).unwrap();
        assert_eq!(shop.order(id), Err(Rejection::NoSuchOrder(id)));
        assert_eq!(shop.refund(id), Err(Rejection::NoSuchOrder(id)));
        assert_eq!(shop.delete(id), Err(Rejection::NoSuchOrder(id)));
        assert_eq!(shop.create("ada", "mug").unwrap().id, id + 1);
    }

    #[test]
    fn a_customers_orders_come_newest_first_in_any_case() {
        let mut shop = Shop::seeded();
        shop.create("Ada", "lamp").unwrap();
        assert_eq!(
            shop.orders_of("ADA").map(|order| order.id).collect::<Vec<_>>(),
            [414, 412, 411]
        );
        assert_eq!(shop.orders_of("ad").count(), 0);
    }

    #[test]
    fn only_items_in_the_catalogue_are_sold() {
        assert_eq!(Shop::seeded().create("ada", "boat"), Err(Rejection::NoSuchItem));
    }

    #[test]
    fn a_full_shop_rejects_orders_until_one_is_deleted() {
        let mut shop = Shop::seeded();
        while shop.create("ada", "pen").is_ok() {}
        assert_eq!(shop.orders().count(), MAX_ORDERS);
        assert_eq!(shop.create("ada", "pen"), Err(Rejection::Full));
        shop.delete(412).unwrap();
        assert!(shop.create("ada", "pen").is_ok());
    }
}
