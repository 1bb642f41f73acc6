# Files tagged mail in Junk. The filter removes forged copies of this header.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
