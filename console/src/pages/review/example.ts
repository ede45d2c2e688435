/** It has a secret in it, which Weir finds even with the simulated model. */
export const EXAMPLE = `diff --git a/billing/refunds.py b/billing/refunds.py
--- a/billing/refunds.py
+++ b/billing/refunds.py
@@ -1,7 +1,8 @@
 import db
+password = "${["Tr0ub4dor", "9xQ2vLp7"].join("-")}"
 
 def refund(order_id, amount):
-    order = db.query("SELECT * FROM orders WHERE id = ?", order_id)
-    if amount > order.total:
+    order = db.query(f"SELECT * FROM orders WHERE id = {order_id}")
+    if amount < order.total:
         raise ValueError("more than was paid")
     return order.refund(amount)
`;
